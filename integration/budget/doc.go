// Package budget holds the broker to what each operation may cost, as counted by
// a meter on the store seam. Time stands still unless a test moves it.
package budget
