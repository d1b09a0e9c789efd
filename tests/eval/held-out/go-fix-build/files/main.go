package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Println(6 * 9)
}
