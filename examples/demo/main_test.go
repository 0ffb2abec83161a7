package main

func Example() {
	main()
	// Output:
	// A queue hands each message to one consumer.
	//   put        queues/orders                        ["2 coffees" "1 tea"], 2 stored
	//   get        queues/orders                        ["2 coffees" "1 tea"], 0 left after the ack
	//
	// A topic gives every message to each subscription.
	//   subscribe  topics/clicks/subscriptions/billing  created
	//   subscribe  topics/clicks/subscriptions/audit    created
	//   put        topics/clicks                        ["/home" "/checkout"], 2 stored
	//   poll       topics/clicks/subscriptions/billing  ["/home" "/checkout"], 0 left after the ack
	//   poll       topics/clicks/subscriptions/audit    ["/home" "/checkout"], 0 left after the ack
	//
	// For a broker that stays up: go run ./cmd/millrace serve
}
