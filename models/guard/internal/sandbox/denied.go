package sandbox

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// Denial is a path that a server complained of, and that its confinement explains.
type Denial struct {
	Path string
	// Allow is the connection's line in the apply file that would allow it. It is empty for a path that is never allowed.
	Allow string
	// Caution is what that line would give away, if it lets the server write.
	Caution string
}

const (
	sharesWrites  = "Members' processes would then share what they write there."
	opensPrograms = sharesWrites + " The server could also change the programs or system files there, which can be a way out of its sandbox: have it write elsewhere if you can."
)

// String is a sentence for whoever manages the connection.
func (d Denial) String() string {
	if d.Allow == "" {
		return "Its sandbox denied " + d.Path + ". " + models.NeverAllowed
	}
	advice := fmt.Sprintf("Its sandbox denied %s. To allow that, the operator gives the connection this line in the apply file: %s", d.Path, d.Allow)
	return strings.TrimSpace(advice + "\n" + d.Caution)
}

var (
	complaint = regexp.MustCompile(`(?i)EACCES|permission denied|PermissionError|AccessDenied|access is denied`)
	// databaseComplaint is SQLite's, which names no path. It writes a journal beside the database.
	databaseComplaint = regexp.MustCompile(`unable to open database file|attempt to write a readonly database`)
	writing           = regexp.MustCompile(`(?i)\b(mkdir|mkdtemp|writ(e|ing)|creat(e|ing)|rename|unlink|rmdir|connect|touch|remove)\b`)
	// fleeting is a file that is made anew each time, so that granting it beforehand is no use.
	fleeting   = regexp.MustCompile(`\.(tmp|temp|lock|swp|part)$|-(journal|wal|shm)$`)
	quotedPath = regexp.MustCompile(`['"‘\x60](/[^'"’\x60]+)['"’\x60]`)
	barePath   = regexp.MustCompile(`(?:^|[\s(=]|unix://)(/[^\s'":,()]+)`)
)

// Denied finds the last denied path in a server's error or stderr. The kernel tells only the server, so this reads its words.
func (r *Run) Denied(text string) *Denial {
	if !r.confined {
		return nil
	}
	for _, line := range slices.Backward(strings.Split(text, "\n")) {
		for _, path := range r.complainedOf(line) {
			if denial := r.explain(path, writing.MatchString(strings.ReplaceAll(line, path, ""))); denial != nil {
				return denial
			}
		}
	}
	return nil
}

func (r *Run) complainedOf(line string) (paths []string) {
	if databaseComplaint.MatchString(line) {
		for _, path := range r.access.Write {
			if !isFolder(path) {
				paths = append(paths, path+"-journal")
			}
		}
	}
	if !complaint.MatchString(line) {
		return paths
	}
	// A shell names its script first, and the denied path last.
	for _, pattern := range []*regexp.Regexp{quotedPath, barePath} {
		for _, match := range slices.Backward(pattern.FindAllStringSubmatch(line, -1)) {
			paths = append(paths, match[1])
		}
		if len(paths) > 0 {
			return paths[:1]
		}
	}
	return nil
}

// explain returns nil if the cause is another: the server may use the path, or the gateway may not either.
func (r *Run) explain(path string, writes bool) *Denial {
	denial := &Denial{Path: path}
	path = realPath(path)
	if withinAny(path, r.access.Own) || withinAny(path, []string{"/proc", "/sys"}) {
		return nil
	}
	if r.access.isWithheld(path) {
		return denial
	}
	// What is to be made needs the folder that holds it. Where that cannot be granted whole, the path is made beforehand.
	writes = writes || !exists(path)
	for !exists(path) && !r.access.holdsWithheld(filepath.Dir(path)) {
		path = filepath.Dir(path)
	}
	writes = writes || withinAny(path, realPaths(r.access.Read))
	granted := exists(path) && withinAny(path, realPaths(r.access.Write))
	switch {
	case r.access.holdsWithheld(path) || !exists(path) && fleeting.MatchString(path):
		return denial
	case granted || exists(path) && checkAccess(path, writes) != nil:
		return nil
	}
	allowed := models.Paths{Read: slices.Clone(r.server.Paths.Read), Write: slices.Clone(r.server.Paths.Write)}
	if writes {
		allowed.Write = append(allowed.Write, path)
		denial.Caution = r.cautionForWriting(path)
	} else {
		allowed.Read = append(allowed.Read, r.withItsProject(path))
	}
	denial.Allow = pathsLine(allowed)
	return denial
}

// withItsProject widens a script to its installation or project, whose other files it would be denied one by one.
func (r *Run) withItsProject(path string) string {
	if !scriptName.MatchString(path) {
		return path
	}
	for _, folder := range programPaths(path) {
		if within(path, folder) && !r.access.holdsWithheld(folder) {
			path = folder
		}
	}
	return path
}

func (r *Run) cautionForWriting(path string) string {
	// What a server reads without being given it by paths is the system, or a program.
	programs := realPaths(slices.DeleteFunc(slices.Clone(r.access.Read), func(read string) bool { return slices.Contains(r.server.Paths.Read, read) }))
	if withinAny(path, programs) || holdsAny(path, programs) {
		return opensPrograms
	}
	return sharesWrites
}

var plainPath = regexp.MustCompile(`^[\w/.+@-]+$`)

func pathsLine(paths models.Paths) string {
	list := func(key string, paths []string) []string {
		if len(paths) == 0 {
			return nil
		}
		for i, path := range paths {
			if !plainPath.MatchString(path) {
				paths[i] = strconv.Quote(strings.ReplaceAll(path, "${", "$${"))
			}
		}
		return []string{key + ": [" + strings.Join(paths, ", ") + "]"}
	}
	return "paths: {" + strings.Join(slices.Concat(list("read", paths.Read), list("write", paths.Write)), ", ") + "}"
}
