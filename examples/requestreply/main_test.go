package main

func Example() {
	main()
	// Output:
	// coffee: 3.20
	// tea: 2.50
	// cocoa: not sold here
}
