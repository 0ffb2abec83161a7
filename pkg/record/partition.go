package record

import "encoding/binary"

// PartitionOf maps a key to a partition as Kafka's Java producer does, by
// MurmurHash2, so that every protocol puts a key in the same place.
func PartitionOf(key []byte, partitions int) int {
	const (
		kafkaSeed  = 0x9747b28c
		multiplier = 0x5bd1e995
	)
	hash := kafkaSeed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		word := binary.LittleEndian.Uint32(key) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	if len(key) > 0 {
		var tail [4]byte
		copy(tail[:], key)
		hash = (hash ^ binary.LittleEndian.Uint32(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return int((hash^hash>>15)&0x7fffffff) % partitions
}
