package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/doctor"
)

type doctorCommand struct {
	ClientDocument []string `placeholder:"URL" sep:"none" help:"Try fetching this client's metadata document."`
	Wait           duration `default:"15s" help:"How long to wait for each system to answer."`
	servingFlags   `group:"In place of what the server last started with"`
}

// servingFlags are serve's, without its defaults.
type servingFlags struct {
	Listen            string         `placeholder:"HOST:PORT" help:"Where the server listens."`
	PublicURL         string         `name:"public-url" placeholder:"URL" help:"The address that people use."`
	TrustedProxy      []netip.Prefix `placeholder:"CIDR" help:"Whose X-Forwarded-For is believed."`
	AllowPrivate      []netip.Prefix `placeholder:"CIDR" help:"The private addresses that admins' URLs may reach."`
	SMTPURL           string         `name:"smtp-url" placeholder:"URL" help:"The mail server."`
	SMTPFrom          string         `name:"smtp-from" placeholder:"ADDRESS" help:"The sender of mail."`
	NoClientDocuments *bool          `help:"Clients' metadata documents are not fetched."`
}

func (f servingFlags) given() (doctor.Given, error) {
	given := doctor.Given{
		Listen: f.Listen, TrustedProxies: f.TrustedProxy, AllowPrivate: f.AllowPrivate,
		SMTPURL: f.SMTPURL, SMTPFrom: f.SMTPFrom, NoDocuments: f.NoClientDocuments,
	}
	if _, _, err := net.SplitHostPort(f.Listen); f.Listen != "" && err != nil {
		return given, fmt.Errorf("--listen must be of the form HOST:PORT, not %q", f.Listen)
	}
	if f.PublicURL == "" {
		return given, nil
	}
	address, err := publicAddress(f.PublicURL)
	given.PublicURL = address.URL
	return given, err
}

func (c *doctorCommand) Run(ctx context.Context, env *environment) error {
	if time.Duration(c.Wait) < time.Second {
		return errors.New("--wait must be at least 1s")
	}
	given, err := c.given()
	if err != nil {
		return err
	}
	storage, err := env.storage()
	if err != nil {
		return err
	}
	report, err := storage.Examine(ctx, doctor.Examination{
		Given: given, Workspace: env.Workspace, Documents: c.ClientDocument, Patience: time.Duration(c.Wait),
	})
	if err != nil {
		return err
	}
	newReportPrinter().print(report)
	if faults := report.Count(doctor.Fault); faults > 0 {
		return fmt.Errorf("doctor found %s", models.Plural(faults, "fault"))
	}
	return nil
}

// reportPrinter wraps and colours only for a terminal, so that a pipe gets each sentence whole.
type reportPrinter struct {
	width     int // zero for no limit
	hasColour bool
}

// levelColumn is the room for the longest level, with its margins.
const levelColumn = len("  " + doctor.CannotTell + "  ")

var levelColours = map[doctor.Level]string{
	doctor.OK: "32", doctor.Warning: "33", doctor.Fault: "1;31", doctor.CannotTell: "36",
}

func newReportPrinter() reportPrinter {
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		return reportPrinter{}
	}
	return reportPrinter{width: min(width, 110), hasColour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (p reportPrinter) print(report doctor.Report) {
	fmt.Println(p.wrap(report.Basis, 0))
	for _, check := range report.Checks {
		fmt.Printf("\n%s\n", p.paint("1", check.Name))
		for _, finding := range check.Findings {
			p.printFinding(report, finding)
		}
	}
	fmt.Printf("\n%s\n", p.paint("1", report.Summary()))
}

func (p reportPrinter) printFinding(report doctor.Report, f doctor.Finding) {
	if report.IsOfSeveral && f.Workspace != "" {
		f.Text = "[" + f.Workspace + "] " + f.Text
	}
	level := string(f.Level)
	if f.Level == doctor.Fault {
		level = strings.ToUpper(level)
	}
	level = fmt.Sprintf("  %-*s", levelColumn-2, level)
	fmt.Println(p.paint(levelColours[f.Level], level) + p.wrap(f.Text, levelColumn))
	margin := strings.Repeat(" ", levelColumn)
	if f.Fix != "" {
		fmt.Println(margin + "→ " + p.wrap(f.Fix, levelColumn+2))
	}
	if f.Line != "" {
		fmt.Println(margin + "    " + f.Line)
	}
	if f.Page != "" {
		fmt.Println(margin + "  " + report.BaseURL + f.Page)
	}
}

func (p reportPrinter) paint(colour, text string) string {
	if !p.hasColour {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// wrap breaks text that starts in this column, and goes on in it.
func (p reportPrinter) wrap(text string, column int) string {
	if p.width == 0 {
		return text
	}
	var lines []string
	for _, word := range strings.Fields(text) {
		last := len(lines) - 1
		if last >= 0 && column+utf8.RuneCountInString(lines[last]+" "+word) <= p.width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n"+strings.Repeat(" ", column))
}
