// Command get is the Lambda function that leases and settles a queue's messages.
package main

import "github.com/millrace/millrace/functions/internal/boot"

func main() { boot.ServeHTTP() }
