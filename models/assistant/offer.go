package assistant

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/provider"
)

const (
	// rankedMessages is how many of the user's latest messages tools are ranked for.
	rankedMessages = 3
	maxRankedBytes = 1000
	// maxMisses ends the look for a tool that is small enough for the room that is left.
	maxMisses = 8
)

// offer returns the tools of one request: all that the user has if they fit, or else search and the likeliest.
func (t *turn) offer(ctx context.Context, settings *provider.Settings, search policy.Search) ([]*policy.Tool, error) {
	usable, err := t.Guard.Tools(ctx, t.chat.caller())
	if err != nil {
		return nil, err
	}
	offer := settings.NewOffer()
	fill(offer, usable)
	if len(offer.Tools) == len(usable) {
		return usable, nil
	}
	hasSearch := settings.MaxTools > len(search.Tools())
	offer = settings.NewOffer()
	if hasSearch {
		offer = settings.NewOffer(guard.SearchTools(search, usable)...)
	}
	fill(offer, mentioned(t.chat.Entries, usable))
	for _, text := range latestMessages(t.chat.Entries) {
		ranked, err := t.Guard.Rank(ctx, t.chat.caller(), text, settings.MaxTools)
		if err != nil {
			return nil, err
		}
		fill(offer, ranked)
	}
	if !hasSearch {
		fill(offer, usable)
	}
	return offer.Tools, nil
}

func fill(offer *provider.Offer, tools []*policy.Tool) {
	misses := 0
	for i := 0; i < len(tools) && misses < maxMisses; i++ {
		if !offer.Add(tools[i]) {
			misses++
		}
	}
}

// mentioned returns those of the tools that a chat has named, used or found, the latest first.
func mentioned(entries []Entry, usable []*policy.Tool) (tools []*policy.Tool) {
	byName := map[string][]*policy.Tool{}
	for _, tool := range usable {
		name := strings.ToLower(tool.Name)
		byName[name] = append(byName[name], tool)
	}
	for _, entry := range slices.Backward(entries) {
		names := slices.Clone(entry.Found)
		for i := range entry.Calls {
			names = append(names, entry.ToolOf(i))
		}
		if entry.Role == provider.User {
			names = strings.FieldsFunc(entry.Text, endsName)
		}
		for _, name := range names {
			name = strings.ToLower(name)
			tools = append(tools, byName[name]...)
			delete(byName, name)
		}
	}
	return tools
}

func endsName(r rune) bool {
	return r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

func latestMessages(entries []Entry) (texts []string) {
	for _, entry := range slices.Backward(entries) {
		if entry.Role == provider.User && len(texts) < rankedMessages {
			texts = append(texts, models.Clip(entry.Text, maxRankedBytes))
		}
	}
	return texts
}
