package history

import (
	"bufio"
	"encoding/csv"
	"io"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
)

// Record is a row as it is exported. Its field names are a public contract.
type Record struct {
	User        string             `json:"user"`
	Connection  string             `json:"connection"`
	Environment models.Environment `json:"environment"`
	Level       models.Level       `json:"level"`
	Via         string             `json:"via"`
	From        time.Time          `json:"from"`
	Until       *time.Time         `json:"until"` // null for standing access
	GrantedBy   string             `json:"grantedBy"`
	Calls       *int64             `json:"calls"` // null unless it is exact
}

var columns = []string{"user", "connection", "environment", "level", "via", "from", "until", "grantedBy", "calls"}

func (r *Row) record() Record {
	record := Record{
		User: r.User.Email, Connection: r.Connection, Environment: r.Environment, Level: r.Level, Via: r.Via(),
		From: r.From(), GrantedBy: r.GrantedBy,
	}
	if until := r.Until(); !until.IsZero() {
		record.Until = &until
	}
	if r.Counted {
		record.Calls = &r.Calls
	}
	return record
}

func (r Record) cells() []string {
	var until, calls string
	if r.Until != nil {
		until = r.Until.Format(time.RFC3339Nano)
	}
	if r.Calls != nil {
		calls = strconv.FormatInt(*r.Calls, 10)
	}
	return []string{
		audit.TextCell(r.User), audit.TextCell(r.Connection), string(r.Environment), string(r.Level), r.Via,
		r.From.Format(time.RFC3339Nano), until, audit.TextCell(r.GrantedBy), calls,
	}
}

// WriteJSONL writes one JSON object for each row.
func (r *Report) WriteJSONL(out io.Writer) error {
	buffered := bufio.NewWriter(out)
	encoder := jsontext.NewEncoder(buffered)
	for _, row := range r.Rows {
		if err := json.MarshalEncode(encoder, new(row.record())); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// WriteCSV writes a header, and one line for each row.
func (r *Report) WriteCSV(out io.Writer) error {
	table := csv.NewWriter(out)
	if err := table.Write(columns); err != nil {
		return err
	}
	for _, row := range r.Rows {
		if err := table.Write(row.record().cells()); err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}

// Completeness says from when the report is complete.
func (r *Report) Completeness() string {
	if r.Whole {
		return "The history is complete since " + stamp(r.CompleteSince) + ", when the workspace was made."
	}
	// The text has no fraction of a second, and must not claim an earlier time.
	return "The history is complete since " + stamp(r.CompleteSince.Add(time.Second-time.Nanosecond)) + "."
}

// Caveat says why the period may lack rows, or is empty if it cannot.
func (r *Report) Caveat() string {
	switch {
	case r.Drifted:
		return "Access was changed in the database itself, so only its present state is certain."
	case r.Partial:
		return "The admin log does not show all access before that: rows may be missing, " +
			"or have begun earlier than they say."
	}
	return ""
}
