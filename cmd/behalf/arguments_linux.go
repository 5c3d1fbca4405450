package main

import (
	"os"
	"regexp"
	"strings"
	"unsafe"
)

var holdsPassword = regexp.MustCompile(`://.*@|password=`)

// Every process can read another's command line, a confined server too. So a password in ours is overwritten there,
// before anything else has a reference to it.
func init() {
	for i, argument := range os.Args {
		if holdsPassword.MatchString(argument) {
			os.Args[i] = strings.Clone(argument)
			// On Linux, os.Args points into the memory that /proc shows.
			copy(unsafe.Slice(unsafe.StringData(argument), len(argument)), strings.Repeat("*", len(argument)))
		}
	}
}
