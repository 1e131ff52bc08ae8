package main

func Example() {
	main()
	// Output:
	// At first: Lamp by Acme, reviews []
	// Reviewed: Lamp by Acme, reviews [{5 Bright} {2 Hot}]
	// Brand renamed: Lamp by Apex, reviews [{5 Bright} {2 Hot}]
	// Soft-deleted: 404
	// Slug used by another tenant: 404
	// Slug used again: Lamp II by Apex, reviews []
}
