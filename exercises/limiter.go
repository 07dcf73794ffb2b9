// An exercise: write a rate limiter. Fill in Allow, and test it with
//
//	go build limiter.go && ratesim verify --limit 10/1s --command ./limiter
//
// Add --algorithm to name the one that you are aiming at, and --weighted to get costs above 1.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"strconv"
)

// Limiter lets a key spend limit in each windowUs microseconds. A bucket holds burst.
type Limiter struct {
	limit, windowUs, burst int64
	// Keep what you remember of each key here.
}

// Allow decides one request. Use nowUs and no real clock. It never goes back.
func (limiter *Limiter) Allow(nowUs int64, key string, cost int64) bool {
	return true
}

func setting(name string) int64 {
	value, err := strconv.ParseInt(os.Getenv(name), 10, 64)
	if err != nil {
		log.Fatalf("%s: %v", name, err)
	}
	return value
}

// main prints one answer for each request. Print notes of your own with log.Println.
func main() {
	limiter := Limiter{
		limit:    setting("RATESIM_LIMIT"),
		windowUs: setting("RATESIM_WINDOW_US"),
		burst:    setting("RATESIM_BURST"),
	}
	output := bufio.NewWriter(os.Stdout)
	defer output.Flush()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var nowUs, cost int64
		var key string
		if _, err := fmt.Sscan(lines.Text(), &nowUs, &key, &cost); err != nil {
			log.Fatal(err)
		}
		if limiter.Allow(nowUs, key, cost) {
			fmt.Fprintln(output, 1)
		} else {
			fmt.Fprintln(output, 0)
		}
	}
}
