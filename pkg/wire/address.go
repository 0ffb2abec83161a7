package wire

import "strings"

const (
	// MaxNameBytes bounds the name of a queue, topic or subscription.
	MaxNameBytes = 249
	// ViaPrefix starts the replyTo of a request that has crossed a link. That spells
	// out the whole way back, so it may be longer than any queue's name.
	ViaPrefix   = "via."
	maxViaBytes = 900
)

// Address names a queue, a topic or a subscription. A queue or a topic is a
// destination; a queue or a subscription is a source.
type Address struct {
	Queue        string
	Topic        string
	Subscription string
}

// QueueAddress names a queue.
func QueueAddress(name string) Address { return Address{Queue: name} }

// TopicAddress names a topic.
func TopicAddress(name string) Address { return Address{Topic: name} }

// SubscriptionAddress names a subscription of a topic.
func SubscriptionAddress(topic, name string) Address {
	return Address{Topic: topic, Subscription: name}
}

// ParseAddress reads the form that String writes.
func ParseAddress(path string) (Address, error) {
	var address Address
	switch parts := strings.SplitN(path, "/", 5); {
	case len(parts) == 2 && parts[0] == "queues":
		address = QueueAddress(parts[1])
	case len(parts) == 2 && parts[0] == "topics":
		address = TopicAddress(parts[1])
	case len(parts) == 4 && parts[0] == "topics" && parts[2] == "subscriptions" && parts[3] != "":
		address = SubscriptionAddress(parts[1], parts[3])
	default:
		return Address{}, Errorf(CodeInvalidName,
			"%.300q is no address: write queues/NAME, topics/NAME or topics/NAME/subscriptions/NAME", path)
	}
	return address, address.Check()
}

// String is the address as a path, such as queues/orders.
func (a Address) String() string {
	switch {
	case a.Subscription != "":
		return "topics/" + a.Topic + "/subscriptions/" + a.Subscription
	case a.Topic != "":
		return "topics/" + a.Topic
	default:
		return "queues/" + a.Queue
	}
}

// IsQueue reports whether a names a queue.
func (a Address) IsQueue() bool { return a.Topic == "" && a.Subscription == "" }

// IsSubscription reports whether a names a subscription.
func (a Address) IsSubscription() bool { return a.Subscription != "" }

// Destination is the queue or topic whose messages a stands for.
func (a Address) Destination() Address { return Address{Queue: a.Queue, Topic: a.Topic} }

// Check refuses an address with a bad name in it.
func (a Address) Check() error {
	if a.IsQueue() {
		return CheckName(a.Queue)
	}
	if a.Queue != "" {
		return Errorf(CodeInvalidName, "an address names a queue or a topic, not both")
	}
	if err := CheckName(a.Topic); err != nil || a.Subscription == "" {
		return err
	}
	return CheckName(a.Subscription)
}

// MarshalText implements encoding.TextMarshaler.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddress(string(text))
	return err
}

// CheckName refuses what cannot name a queue, topic or subscription.
func CheckName(name string) error {
	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	}
	limit := MaxNameBytes
	if strings.HasPrefix(name, ViaPrefix) {
		limit = maxViaBytes
	}
	if name == "" || len(name) > limit || name == "." || name == ".." || strings.ContainsFunc(name, foreign) {
		return Errorf(CodeInvalidName,
			"%.300q is not a valid name: use 1 to 249 letters, digits, dots, underscores and hyphens, other than . and ..", name)
	}
	return nil
}
