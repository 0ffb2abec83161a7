// Command sweep is the Lambda function that does the broker's due work every minute.
package main

import "github.com/millrace/millrace/functions/internal/boot"

func main() { boot.ServeSweep("sweep") }
