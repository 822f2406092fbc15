// Command echoserver is the server in the pods of `make test-node`. It answers each TCP connection and UDP datagram
// with the name of its pod and the IP that it sees the client at.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

func main() {
	tcp := flag.String("tcp", "", "TCP ports, separated by commas")
	udp := flag.String("udp", "", "UDP ports, separated by commas")
	flag.Parse()
	failed := make(chan error)
	isComma := func(r rune) bool { return r == ',' }
	for _, port := range strings.FieldsFunc(*tcp, isComma) {
		go func() { failed <- serveTCP(port) }()
	}
	for _, port := range strings.FieldsFunc(*udp, isComma) {
		go func() { failed <- serveUDP(port) }()
	}
	// The first process of a container ignores a signal that it does not ask for.
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	select {
	case <-terminated.Done():
		stop()
	case err := <-failed:
		log.Fatal(err)
	}
}

func answer(client net.Addr) []byte {
	ip, _, _ := net.SplitHostPort(client.String())
	return fmt.Appendln(nil, os.Getenv("HOSTNAME"), ip)
}

func serveTCP(port string) error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp4", ":"+port)
	if err != nil {
		return err
	}
	for {
		connection, err := listener.Accept()
		if err != nil {
			return err
		}
		_, _ = connection.Write(answer(connection.RemoteAddr())) // A probe leaves without reading.
		_ = connection.Close()
	}
}

func serveUDP(port string) error {
	socket, err := new(net.ListenConfig).ListenPacket(context.Background(), "udp4", ":"+port)
	if err != nil {
		return err
	}
	for {
		_, client, err := socket.ReadFrom(make([]byte, 1))
		if err != nil {
			return err
		}
		_, _ = socket.WriteTo(answer(client), client) // The client asks again.
	}
}
