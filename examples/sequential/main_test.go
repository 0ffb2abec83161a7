package main

func Example() {
	main()
	// Output:
	// recorded 100
	// nothing more to get: depth 2, held 1
	// held because "1O5" is not a number; retrying it as 105
	// recorded 105
	// recorded 110
	// nothing more to get: depth 0, held 0
}
