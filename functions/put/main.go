// Command put is the Lambda function that puts messages to queues and topics.
package main

import "github.com/millrace/millrace/functions/internal/boot"

func main() { boot.ServeHTTP() }
