package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"
)

// delayCommand is this program, started again as a network between Behalf and its database.
type delayCommand struct {
	Network, To string
	By          time.Duration
}

// Run holds back all that goes to the server. A whole round trip's delay is in that one direction, since the
// system's timers are too coarse for half a millisecond.
func (c *delayCommand) Run(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", anyPort)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	fmt.Printf("http://%s\n", listener.Addr())
	for {
		client, err := listener.Accept()
		if err != nil {
			return ctx.Err()
		}
		go c.carry(ctx, client)
	}
}

type packet struct {
	data []byte
	due  time.Time
}

func (c *delayCommand) carry(ctx context.Context, client net.Conn) {
	defer func() { _ = client.Close() }() // which is how the client hears of a failure
	server, err := new(net.Dialer).DialContext(ctx, c.Network, c.To)
	if err != nil {
		return
	}
	const inFlight = 256
	packets := make(chan packet, inFlight)
	go c.receive(client, packets)
	go deliver(packets, server)
	_, _ = io.Copy(client, server)
}

func (c *delayCommand) receive(client net.Conn, packets chan<- packet) {
	defer close(packets)
	buffer := make([]byte, 256<<10)
	for {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		packets <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(c.By)}
	}
}

func deliver(packets <-chan packet, server net.Conn) {
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = server.Write(p.data) // a server that has gone also ends the copy of its answers
	}
	_ = server.Close()
}
