package snapshot

import (
	"crypto/sha256"
	"sync"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Digest stands for a definition, or a list of them.
type Digest = [sha256.Size]byte

// Lists stands for all that one caller is shown. Templates count as resources.
type Lists struct{ Tools, Prompts, Resources Digest }

type keptLists struct {
	mu      sync.Mutex
	isKnown bool
	lists   Lists
	until   time.Time // zero for no end
}

// ListsOf returns the caller's lists, and until when they hold. It calls digest once for all callers of one standing.
func (s *Snapshot) ListsOf(facts policy.Facts, digest func() (Lists, time.Time)) (Lists, time.Time) {
	stored, _ := s.lists.LoadOrStore(policy.StandingOf(facts), new(keptLists))
	kept := stored.(*keptLists)
	kept.mu.Lock()
	defer kept.mu.Unlock()
	if !kept.isKnown || models.HasEnded(kept.until, time.Now()) {
		kept.lists, kept.until = digest()
		kept.isKnown = true
	}
	return kept.lists, kept.until
}

// CommonDigest returns the digest of a tool's definition, if that reads the same for every caller.
func (s *Snapshot) CommonDigest(tool *policy.Tool) (_ Digest, isCommon bool) {
	if known, isKnown := s.digests.Load(tool); isKnown {
		return known.(Digest), true
	}
	if tool.Kind != models.OfferTool || s.ToolsByName[tool.Name] != tool || namesView(tool) {
		return Digest{}, false
	}
	digest := sha256.Sum256(tool.Listing())
	s.digests.Store(tool, digest)
	return digest, true
}

// namesView reports whether the tool has a URI, which each caller may have to write in their own way.
func namesView(tool *policy.Tool) (found bool) {
	policy.ReplaceViews(tool.Listing(), func(uri string) string {
		found = true
		return uri
	})
	return found
}
