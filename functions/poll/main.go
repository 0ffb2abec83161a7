// Command poll is the Lambda function that leases and settles a subscription's messages.
package main

import "github.com/millrace/millrace/functions/internal/boot"

func main() { boot.ServeHTTP() }
