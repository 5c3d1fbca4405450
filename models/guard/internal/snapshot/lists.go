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

// CommonDigests returns the digests of the definitions that read the same for every caller.
func (s *Snapshot) CommonDigests() map[*policy.Tool]Digest { return s.commonDigests() }

func digestCommon(tools []*policy.Tool) map[*policy.Tool]Digest {
	digests := make(map[*policy.Tool]Digest, len(tools))
	for _, tool := range tools {
		isOffered := tool.Kind == models.OfferTool && tool.State == models.ToolAccepted
		if isOffered && !namesView(tool) {
			digests[tool] = sha256.Sum256(tool.Listing())
		}
	}
	return digests
}

// namesView reports whether the tool has a URI, which each caller may have to write in their own way.
func namesView(tool *policy.Tool) (found bool) {
	policy.ReplaceViews(tool.Listing(), func(uri string) string {
		found = true
		return uri
	})
	return found
}
