package doctor

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/uptrace/bun"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// Settings are the flags of a server that the checks depend on.
type Settings struct {
	Listen, PublicURL            string
	TrustedProxies, AllowPrivate []netip.Prefix
	NoDocuments                  bool
	// SMTPURL may hold a password, so it is stored sealed.
	SMTPURL  string `json:"-"`
	SMTPFrom string
	// These are the limits that bear on a listing. Zero stands for the default.
	MaxTools, MaxDocument, MaxResult int
	// Machine is as the server found it at its start.
	Machine Machine
}

const mailPlace = string(models.SettingMailServer)

// Remember stores a starting server's settings, since the command is seldom run with them.
func (s Settings) Remember(ctx context.Context, db *models.DB, key *secrets.Key) error {
	var sealed string
	if s.SMTPURL != "" {
		sealed = key.SealText(s.SMTPURL, mailPlace)
	}
	return db.Write(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := models.SettingMailServer.SetIn(ctx, tx, sealed); err != nil {
			return err
		}
		return models.SettingServing.SetIn(ctx, tx, string(rawjson.Must(s)))
	})
}

// recall returns nil if no server has remembered any.
func recall(ctx context.Context, q models.Querier, key *secrets.Key) (*Settings, error) {
	text, textErr := models.SettingServing.Get(ctx, q)
	sealed, err := models.SettingMailServer.Get(ctx, q)
	if err := cmp.Or(textErr, err); err != nil || text == "" {
		return nil, err
	}
	s := new(Settings)
	if err = json.Unmarshal([]byte(text), s); err == nil && sealed != "" {
		s.SMTPURL, err = key.OpenText(sealed, mailPlace)
	}
	return s, err
}

// Limits are those under which the server lists a connection.
func (s Settings) Limits() models.Limits {
	limits := models.DefaultLimits()
	limits.ToolsPerConnection = cmp.Or(s.MaxTools, limits.ToolsPerConnection)
	limits.DocumentBytes = cmp.Or(s.MaxDocument, limits.DocumentBytes)
	limits.ResultBytes = cmp.Or(s.MaxResult, limits.ResultBytes)
	return limits
}

// BaseURL is the address that the server gives out, or "" if the settings do not say.
func (s Settings) BaseURL() string { return cmp.Or(s.PublicURL, s.listenURL()) }

// listenURL is where the server is reached from its own machine.
func (s Settings) listenURL() string {
	host, port, err := net.SplitHostPort(s.Listen)
	if err != nil {
		return ""
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

// Given are the serving flags that the command was given. Each takes the place of the server's own.
type Given struct {
	Listen, PublicURL, SMTPURL, SMTPFrom string
	TrustedProxies, AllowPrivate         []netip.Prefix
	NoDocuments                          *bool
}

// The flags whose being given the checks ask about.
const (
	flagSMTPURL     = "--smtp-url"
	flagNoDocuments = "--no-client-documents"
)

// chosen is the settings that are checked.
type chosen struct {
	Settings
	// server is the server's own. It is nil if they are not known.
	server *Settings
	given  []string
}

func choose(server *Settings, given Given) chosen {
	c := chosen{server: server}
	if server != nil {
		c.Settings = *server
	}
	takes := func(flag string, isGiven bool) bool {
		if isGiven {
			c.given = append(c.given, flag)
		}
		return isGiven
	}
	if takes("--listen", given.Listen != "") {
		c.Listen = given.Listen
	}
	if takes("--public-url", given.PublicURL != "") {
		c.PublicURL = given.PublicURL
	}
	if takes("--trusted-proxy", len(given.TrustedProxies) > 0) {
		c.TrustedProxies = given.TrustedProxies
	}
	if takes("--allow-private", len(given.AllowPrivate) > 0) {
		c.AllowPrivate = given.AllowPrivate
	}
	if takes(flagSMTPURL, given.SMTPURL != "") {
		c.SMTPURL = given.SMTPURL
	}
	if takes("--smtp-from", given.SMTPFrom != "") {
		c.SMTPFrom = given.SMTPFrom
	}
	if takes(flagNoDocuments, given.NoDocuments != nil) {
		c.NoDocuments = *given.NoDocuments
	}
	return c
}

// knows reports whether a flag's value is known, also if that is its default.
func (c chosen) knows(flag string) bool { return c.server != nil || slices.Contains(c.given, flag) }

func (c chosen) basis() string {
	given := models.JoinWords(c.given) + ", which doctor was given by flag or variable."
	switch {
	case c.server == nil && c.given == nil:
		return "The server's settings are not known: start it once, or give doctor its flags."
	case c.server == nil:
		return "The server's settings are not known. Checked with " + given
	case c.given == nil:
		return "Checked with the settings that the server last started with."
	}
	return "Checked with the settings that the server last started with, except for " + given
}
