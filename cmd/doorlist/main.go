// Doorlist shields SQL tables from floods of absent keys, and serves their rows
// over HTTP and the Redis protocol. Run "doorlist help" for its commands.
package main

import (
	"os"

	"github.com/doorlist-go/doorlist/internal/app/cli"
)

func main() { os.Exit(cli.Main()) }
