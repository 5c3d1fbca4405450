package web

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/handlers/api"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/doctor"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// pagePatience is how long the doctor's page waits for another system.
const pagePatience = 5 * time.Second

// serving is what the doctor needs to know of a server's flags.
func (c Config) serving() doctor.Settings {
	settings := doctor.Settings{
		Listen: c.Listen, TrustedProxies: c.TrustedProxies, AllowPrivate: c.AllowPrivate,
		NoDocuments: c.Documents == nil,
		MaxTools:    c.Limits.ToolsPerConnection, MaxDocument: c.Limits.DocumentBytes, MaxResult: c.Limits.ResultBytes,
		Machine: doctor.ReadMachine(guard.LandlockVersion()),
	}
	settings.SMTPURL, settings.SMTPFrom = c.Mailer.Flags()
	if c.Address.Public {
		settings.PublicURL = c.Address.URL
	} else {
		settings.Listen = cmp.Or(c.Listen, strings.TrimPrefix(c.Address.URL, "http://"))
	}
	return settings
}

func (a *App) newWitness() *doctor.Witness {
	return &doctor.Witness{
		DB: a.DB, Key: a.Key, Landlock: guard.LandlockVersion(), Problem: a.problem,
		Hindrances: a.Guard.Connections.Hindrances,
	}
}

// examine runs the checks within the server. Visitors who ask at once share one run, and its processes.
func (a *App) examine(ctx context.Context) (doctor.Report, error) {
	report, err, _ := a.examination.Do("", func() (any, error) {
		return a.config.examine(context.WithoutCancel(ctx), doctor.Examination{
			Storage: a.config.Storage.describe(), DB: a.DB, Key: a.Key, Server: a.witness,
			Settings: new(a.config.serving()),
			Patience: pagePatience, ToDocuments: a.config.Documents,
		})
	})
	return report.(doctor.Report), err
}

// Examine runs the checks from outside the server. Unlike Open, it creates, migrates and writes nothing.
func (s Storage) Examine(ctx context.Context, e doctor.Examination) (doctor.Report, error) {
	e.Storage = s.describe()
	var err error
	switch {
	case e.Storage.IsMissing:
	case s.DatabaseURL != "":
		e.DB, err = models.OpenPostgres(s.DatabaseURL)
	default:
		e.DB, err = models.InspectSQLite(e.Storage.File)
	}
	if err != nil {
		e.Storage.OpenProblem = err.Error()
	}
	if e.DB != nil {
		defer func() { _ = e.DB.Close() }() // nothing was written
		s.findKey(ctx, &e)
	}
	return Config{Storage: s}.examine(ctx, e)
}

// findKey is key and finishRotation, without their writes.
func (s Storage) findKey(ctx context.Context, e *doctor.Examination) {
	var err error
	switch {
	case s.SecretKey != "":
		e.Key, err = secrets.NewKey(s.SecretKey)
	case s.DatabaseURL != "":
		err = errors.New("--database-url needs BEHALF_SECRET_KEY")
	default:
		e.Key, err = secrets.ReadKeyFile(s.KeySource())
		next, nextErr := secrets.ReadKeyFile(filepath.Join(s.Dir, NextKeyFile))
		if nextErr == nil && next.Check(ctx, e.DB) == nil {
			e.Key, e.Storage.IsRotating = next, true
			return
		}
	}
	if err != nil {
		e.Storage.KeyProblem = err.Error()
	}
}

// describe opens no file, since closing the database's would drop this process's locks on it.
func (s Storage) describe() doctor.Storage {
	if s.DatabaseURL != "" {
		return doctor.Storage{KeySource: "BEHALF_SECRET_KEY"}
	}
	described := doctor.Storage{
		File: filepath.Join(s.Dir, DatabaseFile), KeySource: s.KeySource(), Folder: modeOf(s.Dir),
	}
	_, err := os.Stat(described.File)
	described.IsMissing = errors.Is(err, fs.ErrNotExist)
	for _, name := range []string{KeyFile, DatabaseFile} {
		if mode := modeOf(filepath.Join(s.Dir, name)); mode != nil {
			described.Files = append(described.Files, *mode)
		}
	}
	return described
}

func modeOf(path string) *doctor.Mode {
	info, err := os.Stat(path)
	if err != nil || runtime.GOOS == "windows" {
		return nil
	}
	return &doctor.Mode{Path: path, Bits: info.Mode().Perm()}
}

// examine adds what the command and the page have in common.
func (c Config) examine(ctx context.Context, e doctor.Examination) (doctor.Report, error) {
	tools, err := registry.New(registry.Tools, api.Declarations(API))
	if err != nil {
		return doctor.Report{}, err
	}
	e.Landlock = guard.LandlockVersion()
	e.ToServer = cmp.Or(e.ToServer, oneUse(netguard.Policy{ByOperator: true}))
	e.ToDocuments = cmp.Or(e.ToDocuments, oneUse(netguard.Policy{}))
	e.NewProber = func(settings doctor.Settings) doctor.Prober {
		return guard.NewProber(guard.Config{
			DB: e.DB, Key: e.Key, Registry: tools,
			Limits: settings.Limits(), AllowPrivate: settings.AllowPrivate, BaseURL: settings.BaseURL(),
			OwnDatabase: filepath.Join(c.Storage.Dir, DatabaseFile),
			ServerHomes: c.Storage.serverHomes(), PrivatePaths: c.privatePaths(),
		})
	}
	return e.Run(ctx)
}

// oneUse keeps no connection open.
func oneUse(policy netguard.Policy) http.RoundTripper {
	transport := policy.Transport()
	transport.DisableKeepAlives = true
	return transport
}
