// Command subscribe is the Lambda function that creates and changes subscriptions.
package main

import "github.com/millrace/millrace/functions/internal/boot"

func main() { boot.ServeHTTP() }
