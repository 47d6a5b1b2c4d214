// Plays the client's part of the story with centrifuge-go; ../support/story.js describes it.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sort"
	"strings"
	"time"

	"github.com/centrifugal/centrifuge-go"
)

const (
	channel  = "story"
	greeting = `{"text":"Grüße, 世界 🌍"}`
	timeout  = time.Minute
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func fetch(url string) (string, error) {
	response, err := (&http.Client{Timeout: timeout}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func describeClient(info centrifuge.ClientInfo) string {
	return fmt.Sprintf("%s %s %s", info.User, info.ConnInfo, info.ChanInfo)
}

func describePublication(publication centrifuge.Publication) string {
	author := "backend"
	if publication.Info != nil {
		author = publication.Info.User
	}
	return fmt.Sprintf("%d %s %s", publication.Offset, author, publication.Data)
}

func newClient(endpoint, tokens, format string) *centrifuge.Client {
	create := centrifuge.NewJsonClient
	if format == "protobuf" {
		create = centrifuge.NewProtobufClient
	}
	client := create(endpoint, centrifuge.Config{
		GetToken: func(centrifuge.ConnectionTokenEvent) (string, error) {
			return fetch(tokens + "/connection")
		},
		EnableCompression: true,
		HandshakeTimeout:  timeout,
		ReadTimeout:       timeout,
		WriteTimeout:      timeout,
		MaxReconnectDelay: time.Second,
	})
	client.OnConnecting(func(centrifuge.ConnectingEvent) { fmt.Println("connecting") })
	client.OnConnected(func(centrifuge.ConnectedEvent) { fmt.Println("connected") })
	client.OnError(func(event centrifuge.ErrorEvent) { log.Print(event.Error) })
	return client
}

func newSubscription(client *centrifuge.Client, tokens string) *centrifuge.Subscription {
	subscription, err := client.NewSubscription(channel, centrifuge.SubscriptionConfig{
		GetToken: func(centrifuge.SubscriptionTokenEvent) (string, error) {
			return fetch(tokens + "/subscription")
		},
		Delta: centrifuge.DeltaTypeFossil,
	})
	check(err)
	subscription.OnSubscribed(func(event centrifuge.SubscribedEvent) {
		fmt.Printf("subscribed recovering=%t recovered=%t\n", event.WasRecovering, event.Recovered)
	})
	subscription.OnPublication(func(event centrifuge.PublicationEvent) {
		fmt.Println("publication", describePublication(event.Publication))
	})
	subscription.OnUnsubscribed(func(event centrifuge.UnsubscribedEvent) {
		fmt.Println("unsubscribed", event.Code, event.Reason)
	})
	subscription.OnError(func(event centrifuge.SubscriptionErrorEvent) { log.Print(event.Error) })
	return subscription
}

// lookAround prints who is in the channel and what has been said there.
func lookAround(ctx context.Context, subscription *centrifuge.Subscription) {
	presence, err := subscription.Presence(ctx)
	check(err)
	var present []string
	for _, info := range presence.Clients {
		present = append(present, describeClient(info))
	}
	sort.Strings(present)
	fmt.Println("presence", strings.Join(present, ", "))

	stats, err := subscription.PresenceStats(ctx)
	check(err)
	fmt.Printf("stats clients=%d users=%d\n", stats.NumClients, stats.NumUsers)

	history, err := subscription.History(ctx, centrifuge.WithHistoryLimit(-1))
	check(err)
	for _, publication := range history.Publications {
		fmt.Println("history", describePublication(publication))
	}
}

func main() {
	endpoint, tokens, format := os.Args[1], os.Args[2], os.Args[3]
	ctx := context.Background()

	client := newClient(endpoint, tokens, format)
	defer client.Close()
	ended := make(chan struct{}, 1)
	client.OnDisconnected(func(event centrifuge.DisconnectedEvent) {
		fmt.Println("disconnected", event.Code, event.Reason)
		ended <- struct{}{}
	})

	subscription := newSubscription(client, tokens)
	joins := make(chan struct{}, 1)
	subscription.OnJoin(func(event centrifuge.JoinEvent) {
		fmt.Println("join", describeClient(event.ClientInfo))
		select {
		case joins <- struct{}{}:
		default:
		}
	})

	check(subscription.Subscribe())
	check(client.Connect())
	<-joins
	lookAround(ctx, subscription)
	_, err := subscription.Publish(ctx, []byte(greeting))
	check(err)
	<-ended
}
