// Package static holds the dashboard's stylesheet, script, icons and fonts.
package static

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"strings"
)

//go:embed css fonts *.js htmx-LICENSE.txt icons.svg favicon.svg
var files embed.FS

// The stylesheet is kept as one file per job and served as one, in name order.
var stylesheet, version = bundle()

func bundle() (stylesheet []byte, version string) {
	digest := sha256.New()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := files.ReadFile(name)
		digest.Write(content)
		if strings.HasPrefix(name, "css/") {
			stylesheet = append(stylesheet, content...)
		}
		return err
	})
	if err != nil {
		panic(err) // the files are compiled in
	}
	return stylesheet, hex.EncodeToString(digest.Sum(nil)[:5])
}

// URL is the asset's address. It changes with the assets, so browsers may keep them for good.
func URL(name string) string { return "/static/" + version + "/" + name }

// Serve writes the named asset.
func Serve(w http.ResponseWriter, r *http.Request, name string) {
	if name == "app.css" {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		w.Header().Set("Content-Type", "text/css; charset=utf-8")
		_, _ = w.Write(stylesheet) // the browser may have left
		return
	}
	if info, err := fs.Stat(files, name); err != nil || info.IsDir() {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	http.ServeFileFS(w, r, files, name)
}
