package main

func Example() {
	main()
	// Output:
	// worker A takes order 1 and stalls
	// worker B handles order 1, attempt 2
	// worker B handles order 2, attempt 1
	// worker A wakes and commits: stale_receipt
	// queues/orders holds []
	// queues/invoices holds ["invoice for order 1" "invoice for order 2"]
	// queues/shipments holds ["shipment of order 1" "shipment of order 2"]
}
