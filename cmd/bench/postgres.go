package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// database makes an empty database on the lab's PostgreSQL, and returns its URL.
func (l *lab) database(ctx context.Context) (string, error) {
	address, err := url.Parse(l.Postgres)
	if err != nil || l.Postgres == "" {
		return "", errors.New("--postgres must be the URL of a server on which databases may be created")
	}
	name := "behalf_bench_" + strings.ToLower(rand.Text())
	if err := l.administer(ctx, "CREATE DATABASE "+name); err != nil {
		return "", err
	}
	l.databases = append(l.databases, name)
	address.Path = "/" + name
	return address.String(), os.Setenv("BEHALF_SECRET_KEY", strings.Repeat("bench key ", 5))
}

func (l *lab) administer(ctx context.Context, statement string) error {
	connection, err := pgx.Connect(ctx, l.Postgres)
	if err != nil {
		return err
	}
	_, err = connection.Exec(ctx, statement)
	return errors.Join(err, connection.Close(ctx))
}

func (l *lab) dropDatabases() (err error) {
	for _, name := range l.databases {
		err = errors.Join(err, l.administer(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)"))
	}
	return err
}

// away returns the URL of the same database behind a proxy that delays each round trip.
func (l *lab) away(ctx context.Context, database string, by time.Duration) (string, error) {
	config, err := pgconn.ParseConfig(database)
	if err != nil {
		return "", err
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	network, server := pgconn.NetworkAddress(config.Host, config.Port)
	proxy, err := l.start(ctx, "the delaying proxy", self, "delay", "--network", network, "--to", server, "--by", by.String())
	if err != nil {
		return "", err
	}
	address, err := url.Parse(proxy.url)
	if err != nil {
		return "", err
	}
	address.Scheme, address.Path, address.RawQuery = "postgres", config.Database, "sslmode=disable"
	address.User = url.UserPassword(config.User, config.Password)
	return address.String(), nil
}

// roundTrip is the median time that the database takes to answer nothing.
func roundTrip(ctx context.Context, database string) (milliseconds float64, err error) {
	connection, err := pgconn.Connect(ctx, database)
	if err != nil {
		return 0, err
	}
	times := make([]float64, 21)
	for i := 0; err == nil && i < len(times); i++ {
		began := time.Now()
		err = connection.Ping(ctx)
		times[i] = time.Since(began).Seconds() * 1000
	}
	return median(times), errors.Join(err, connection.Close(ctx))
}

// onPostgres starts replicas of one Behalf whose database is this far away, as one target.
func (l *lab) onPostgres(ctx context.Context, s setup, distance time.Duration, replicas int) (_ *target, err error) {
	if s.database, err = l.database(ctx); err != nil {
		return nil, err
	}
	near, tokens, err := l.fill(ctx, s)
	if err != nil {
		return nil, err
	}
	far := *near
	if distance > 0 {
		if far.database, err = l.away(ctx, near.database, distance); err != nil {
			return nil, err
		}
	}
	first, err := l.serve(ctx, s, &far, tokens)
	if err != nil {
		return nil, err
	}
	for range replicas - 1 {
		replica, err := l.serve(ctx, s, &far, tokens)
		if err != nil {
			return nil, err
		}
		first.replicas = append(first.replicas, replica)
	}
	first.store = near
	first.distance, err = roundTrip(ctx, far.database)
	fmt.Printf("%s: a round trip to the database takes %.2f ms\n", s.name, first.distance)
	return first, err
}
