package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// access is what one process may reach. Private and Homes are taken out of Read and Write, but not out of Own.
type access struct {
	Read, Write, Own []string
	Private          []string
	Homes            string
}

func (a access) withheld() []string { return append(slices.Clip(a.Private), a.Homes) }

func (a access) reached() []string { return realPaths(slices.Concat(a.Read, a.Write)) }

// isWithheld reports whether a real path is, or lies in, something that no server reaches.
func (a access) isWithheld(path string) bool { return withinAny(path, a.withheld()) }

func (a access) holdsWithheld(path string) bool { return holdsAny(path, a.withheld()) }

// refusePrivate stands in for the kernel on a system that cannot confine.
func (a access) refusePrivate(named []string) error {
	for _, path := range named {
		if a.isWithheld(path) || a.holdsWithheld(path) {
			return fmt.Errorf("this system cannot confine a server, and %s would let it reach Behalf's own data: name a narrower folder", path)
		}
	}
	return nil
}

// makeMissing creates what a server would otherwise create itself, since only a path that exists can be granted.
func (a access) makeMissing(outputs, writable []string) error {
	for _, path := range slices.Concat(outputs, writable) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) || a.isWithheld(realPath(path)) {
			continue
		}
		if err := makeEmpty(path); err != nil && slices.Contains(writable, path) {
			return fmt.Errorf("paths names what is not there and cannot be made: %w", err)
		}
	}
	return nil
}

// hasExtension tells a file from a folder, where neither exists yet.
func hasExtension(path string) bool {
	extension := filepath.Ext(path)
	return extension != "" && extension != filepath.Base(path)
}

func makeEmpty(path string) error {
	if !hasExtension(path) {
		return os.MkdirAll(path, 0o777)
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o666)
	if err != nil {
		return err
	}
	return file.Close()
}

// within reports whether path is folder, or lies in it. Both are clean.
func within(path, folder string) bool {
	const separator = string(filepath.Separator)
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, separator)+separator)
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(path, folder) })
}

func holdsAny(folder string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return within(path, folder) })
}

// realPath resolves the links in as much of a path as exists.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

func realPaths(paths []string) []string {
	resolved := make([]string, len(paths))
	for i, path := range paths {
		resolved[i] = realPath(path)
	}
	slices.Sort(resolved)
	return slices.Compact(resolved)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
