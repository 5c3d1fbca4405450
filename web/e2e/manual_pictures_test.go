package e2e

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"strconv"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

var retakePictures = flag.Bool("pictures", false, "retake the guides' pictures, with Chromium")

const maxPictureBytes = 120_000

// view is a part of a page of the dashboard, as one member sees it.
type view struct {
	member, path string
	// words is what the picture is there to show. The page is checked for them in every run.
	words []string
	// width and height are the window's. The picture leaves out the sidebar, and all below cutAt if that is set.
	width, height, cutAt int64
}

// picture stands for the page's next picture. With -pictures, it takes it again.
func (m *manual) picture(s *server, v view) {
	m.t.Helper()
	if len(m.pictures) == 0 {
		m.t.Fatalf("%s has no more pictures", m.path)
	}
	file := filepath.Join(filepath.Dir(m.path), m.pictures[0].text)
	m.pictures = m.pictures[1:]
	Contains(m.t, s.signIn(v.member).Get(v.path).Words(), v.words...)
	if *retakePictures {
		Must(m.t, os.WriteFile(file, signIn(m.t, s.url, v.member).photograph(v), 0o644))
	}
	info, err := os.Stat(file)
	Must(m.t, err)
	if info.Size() > maxPictureBytes {
		m.t.Errorf("%s has %d bytes; crop it to under %d", file, info.Size(), maxPictureBytes)
	}
}

func (b *browser) photograph(v view) []byte {
	b.t.Helper()
	light := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "light"}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: light})
	Must(b.t, err)
	b.do(chromedp.EmulateViewport(v.width, v.height))
	b.open(v.path)
	const sidebarsEdge = `document.fonts.ready.then(() => String(document.querySelector("main").offsetLeft))`
	left, err := strconv.ParseFloat(b.eval(sidebarsEdge), 64)
	Must(b.t, err)
	height := float64(cmp.Or(v.cutAt, v.height))
	clip := page.Viewport{X: left, Width: float64(v.width) - left, Height: height, Scale: 1.25}
	shot, err := chromedp.Call(b.ctx, page.CaptureScreenshot, page.CaptureScreenshotParams{Clip: &clip})
	Must(b.t, err)
	return shot.Data
}
