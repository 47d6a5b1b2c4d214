// The client of tests/support/js/replay.js, with centrifuge-go.
package main

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/centrifugal/centrifuge-go"
)

const (
	channel = "replay"
	timeout = time.Minute
	// The SDK waits this long for the reply to its connect, even if the connection has closed.
	replyTimeout = time.Second
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func printSubscribed(wasRecovering, recovered bool) {
	fmt.Printf("subscribed recovering=%t recovered=%t\n", wasRecovering, recovered)
}

func printPublication(publication centrifuge.Publication) {
	fmt.Printf("publication %d %s\n", publication.Offset, publication.Data)
}

func subscribe(client *centrifuge.Client) {
	config := centrifuge.SubscriptionConfig{Delta: centrifuge.DeltaTypeFossil}
	subscription, err := client.NewSubscription(channel, config)
	check(err)
	subscription.OnSubscribed(func(event centrifuge.SubscribedEvent) {
		printSubscribed(event.WasRecovering, event.Recovered)
	})
	subscription.OnPublication(func(event centrifuge.PublicationEvent) {
		printPublication(event.Publication)
	})
	check(subscription.Subscribe())
}

func main() {
	endpoint, token, format, side := os.Args[1], os.Args[2], os.Args[3], os.Args[4]

	create := centrifuge.NewJsonClient
	if format == "protobuf" {
		create = centrifuge.NewProtobufClient
	}
	client := create(endpoint, centrifuge.Config{
		Token:             token,
		HandshakeTimeout:  timeout,
		ReadTimeout:       replyTimeout,
		WriteTimeout:      timeout,
		MinReconnectDelay: 10 * time.Millisecond,
		MaxReconnectDelay: 50 * time.Millisecond,
	})
	client.OnSubscribed(func(event centrifuge.ServerSubscribedEvent) {
		printSubscribed(event.WasRecovering, event.Recovered)
	})
	client.OnPublication(func(event centrifuge.ServerPublicationEvent) {
		printPublication(event.Publication)
	})
	client.OnDisconnected(func(event centrifuge.DisconnectedEvent) {
		log.Fatal("disconnected ", event.Code, " ", event.Reason)
	})
	if side == "client" {
		subscribe(client)
	}
	check(client.Connect())
	select {}
}
