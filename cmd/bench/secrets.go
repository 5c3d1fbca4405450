package main

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
)

type secretsCommand struct {
	Shape   string `default:"text" enum:"text,rows,dashes" help:"Markdown, rows with their text copy, or only dashes."`
	Secrets int    `default:"200" help:"Secrets of the connection, besides one PEM key."`
}

// variables are secrets of many lengths, in hex and in both kinds of base64.
func (c *secretsCommand) variables() ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	block := &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}
	variables := map[string]string{"PRIVATE_KEY": strings.TrimSpace(string(pem.EncodeToMemory(block)))}
	encodings := []func([]byte) string{
		hex.EncodeToString, base64.StdEncoding.EncodeToString, base64.RawURLEncoding.EncodeToString,
	}
	for i := range c.Secrets {
		secret := make([]byte, 16+i%50)
		_, _ = rand.Read(secret) // it never fails
		variables[fmt.Sprintf("SERVICE_%d_TOKEN", i)] = encodings[i%len(encodings)](secret)
	}
	return json.Marshal(variables)
}

// Run uses a local server, since a header cannot hold a PEM key. Both the reply and the trail are searched for all.
func (c *secretsCommand) Run(ctx context.Context, l *lab) error {
	result := largeResult{Shape: c.Shape, Framing: "stdio"}
	upstream, _, err := l.largeUpstream(ctx, result, megabyte)
	if err != nil {
		return err
	}
	variables, err := c.variables()
	if err != nil {
		return err
	}
	without, err := l.behalf(ctx, setup{name: "no secrets", upstream: upstream, connection: ", sharing: shared"})
	if err != nil {
		return err
	}
	with, err := l.behalf(ctx, setup{
		name: fmt.Sprintf("%d secrets and a PEM key", c.Secrets), upstream: upstream,
		connection: ", sharing: shared, env: " + string(variables),
	})
	if err != nil {
		return err
	}
	return l.compare(ctx, callLarge(result.json(megabyte)), without, with)
}
