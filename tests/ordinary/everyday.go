// Go's runtime: many goroutines on few threads, a child process, and a collection.
package main

import (
	"runtime"
	"syscall"
)

func main() {
	done := make(chan int)
	for n := 0; n < 1000; n++ {
		go func(n int) { done <- n }(n)
	}
	sum := 0
	for n := 0; n < 1000; n++ {
		sum += <-done
	}
	runtime.GC()
	child, err := syscall.ForkExec("/bin/true", []string{"true"}, nil)
	var status syscall.WaitStatus
	if err == nil {
		_, err = syscall.Wait4(child, &status, 0, nil)
	}
	if err != nil || status != 0 || sum != 499500 || runtime.NumCPU() > 2 {
		panic(err)
	}
	syscall.Write(1, []byte("ok\n"))
}
