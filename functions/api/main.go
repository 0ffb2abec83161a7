// Command api is the Lambda function that serves every route of the HTTP API.
package main

import "github.com/millrace/millrace/functions/internal/boot"

func main() { boot.ServeHTTP() }
