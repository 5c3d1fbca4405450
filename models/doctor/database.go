package doctor

import (
	"fmt"
	"io/fs"
	"time"

	"github.com/kballard/go-shellquote"
)

const (
	seeDatabase = "Mend what is said under Database, and run doctor again."
	// The trail stops below noRoom, and with it every call.
	noRoom, littleRoom = 16 << 20, 1 << 30
	// distant is where a database's round trips come to more than the rest of a call.
	distant = 5 * time.Millisecond
)

// Storage is what was found on the way to the database.
type Storage struct {
	// File is a SQLite database's. It is empty for PostgreSQL.
	File string
	// IsMissing is true if there is no such file. OpenProblem is any other reason why the database is not open.
	IsMissing   bool
	OpenProblem string
	// KeySource is a variable's name or a file's path. KeyProblem is why it gave no key.
	KeySource, KeyProblem string
	// IsRotating is true if the database's key is still in the file that a rotation was to rename.
	IsRotating bool
	// Folder and Files, which are the key's and the database's, are absent where the system has no modes.
	Folder *Mode
	Files  []Mode
}

// Mode is who may use a path.
type Mode struct {
	Path string
	Bits fs.FileMode
}

func (m Mode) isShared() bool { return m.Bits&0o077 != 0 }

type databaseFacts struct {
	Storage
	Version, Latest int
	IsWrongKey      bool
	// Free is nil if the system does not tell.
	Free *uint64
	// RoundTrip is zero if not measured. IsFromServer says who measured it.
	RoundTrip    time.Duration
	IsFromServer bool
}

// isUsable reports whether this binary can read the installation's rows.
func (f databaseFacts) isUsable() bool {
	return f.Version == f.Latest && f.OpenProblem == "" && f.KeyProblem == "" && !f.IsWrongKey
}

func (f databaseFacts) findings() []Finding {
	name, flag := "PostgreSQL", "--database-url"
	if f.File != "" {
		name, flag = "SQLite at "+f.File, "--data"
	}
	switch {
	case f.OpenProblem != "":
		return []Finding{found(Fault, "%s cannot be read: %s", name, withStop(f.OpenProblem)).
			fix("Check %s, that the database is up, and that doctor runs as the server's user.", flag)}
	case f.IsMissing || f.Version == 0:
		return []Finding{found(Fault, "There is no installation in %s.", name).
			fix("Point %s at the server's, or make a new one with `behalf serve`.", flag)}
	}
	findings := []Finding{f.schema(name), f.key()}
	if f.Free != nil {
		findings = append(findings, f.disk())
	}
	if f.RoundTrip > 0 {
		findings = append(findings, f.distance())
	}
	return append(findings, f.modes()...)
}

func (f databaseFacts) schema(name string) Finding {
	switch {
	case f.Version > f.Latest:
		return found(Fault, "%s has schema %d, and this binary knows only %d.", name, f.Version, f.Latest).
			fix("Run the newer Behalf, or restore a backup from before the upgrade.")
	case f.Version < f.Latest:
		return found(Warning, "%s has schema %d, older than this binary's %d. Doctor did not migrate it.", name,
			f.Version, f.Latest).
			fix("Back it up, stop every older server, and start this one with `behalf serve`, which migrates it.")
	}
	return found(OK, "%s has schema %d, as this binary does.", name, f.Version)
}

func (f databaseFacts) key() Finding {
	const restore = "Put the key that the database was last used with in %s."
	switch {
	case f.KeyProblem != "":
		return found(Fault, "There is no secret key to use: %s", withStop(f.KeyProblem)).fix(restore, f.KeySource)
	case f.IsWrongKey:
		return found(Fault, "The key in %s is not this database's.", f.KeySource).fix(restore, f.KeySource)
	case f.IsRotating:
		return found(Warning, "A rotation of the key was cut off: %s is still the old one.", f.KeySource).
			fix("Start the server, which finishes it. Then back the new key up.")
	}
	return found(OK, "The key in %s opens it.", f.KeySource)
}

func (f databaseFacts) disk() Finding {
	const fix = "Free some room, or keep less of the trail."
	size := fmt.Sprintf("%d MiB", *f.Free>>20)
	switch {
	case *f.Free < noRoom:
		return found(Fault, "Its disk has only %s free. A call that cannot be recorded is refused.", size).
			fix(fix).page("/settings/retention")
	case *f.Free < littleRoom:
		return found(Warning, "Its disk has only %s free. Once it is full, every call is refused.", size).
			fix(fix).page("/settings/retention")
	}
	return found(OK, "Its disk has %d GiB free.", *f.Free>>30)
}

func (f databaseFacts) distance() Finding {
	from := "this shell"
	if f.IsFromServer {
		from = "the server"
	}
	inMilliseconds := func(trips float64) string { return fmt.Sprintf("%.2f ms", trips*f.RoundTrip.Seconds()*1000) }
	finding := found(OK, "A round trip from %s takes %s. That adds %s to a call that reads, and %s to one that writes.",
		from, inMilliseconds(1), inMilliseconds(2), inMilliseconds(3))
	if f.RoundTrip < distant {
		return finding
	}
	finding.Level = Warning
	return finding.fix("Run the server in the database's zone, or point --database-url at a nearer one.")
}

func (f databaseFacts) modes() (findings []Finding) {
	if f.Folder == nil {
		return nil
	}
	if f.Folder.isShared() {
		findings = append(findings,
			found(Warning, "Other users may enter %s, whose mode is %04o.", f.Folder.Path, f.Folder.Bits).
				fix("Close it:").line(shellquote.Join("chmod", "700", f.Folder.Path)))
	}
	for _, file := range f.Files {
		if !file.isShared() {
			continue
		}
		finding := found(Warning, "%s has mode %04o, so only its folder keeps other users out.", file.Path, file.Bits)
		if f.Folder.Bits&0o011 != 0 {
			finding = found(Fault, "%s has mode %04o, so it is open to other users of this machine.", file.Path,
				file.Bits)
		}
		findings = append(findings, finding.fix("Close it:").line(shellquote.Join("chmod", "600", file.Path)))
	}
	if findings == nil {
		return []Finding{found(OK, "Only their owner can read the data folder and its files.")}
	}
	return findings
}
