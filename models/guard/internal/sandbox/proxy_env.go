package sandbox

import (
	"encoding/base64"
	"maps"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/behalf-gateway/behalf/models/secrets"
)

// proxySetting is a variable that tells a program how to leave the network.
var proxySetting = regexp.MustCompile(`^(?i:(https?|all|no|pip)_proxy|npm_config_(proxy|https_proxy|noproxy))$` +
	`|^NODE_USE_ENV_PROXY$`)

// dropOverridden removes the proxy settings that the connection has too. Programs differ in which spelling wins.
func dropOverridden(inherited, own map[string]string) {
	for name := range own {
		if proxySetting.MatchString(name) {
			maps.DeleteFunc(inherited, func(other, _ string) bool { return strings.EqualFold(name, other) })
		}
	}
}

// ProxyMasker recognises the passwords in the proxy settings that servers inherit.
var ProxyMasker = sync.OnceValue(proxyMasker)

func proxyMasker() secrets.Masker {
	var spellings []string
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); proxySetting.MatchString(name) {
			spellings = append(spellings, loginSpellings(value)...)
		}
	}
	return secrets.NewMasker(spellings...)
}

// loginSpellings includes the user, for a password that is too short to be masked alone.
func loginSpellings(proxy string) []string {
	if _, rest, hasScheme := strings.Cut(proxy, "://"); hasScheme {
		proxy = rest
	}
	login := proxy[:max(0, strings.LastIndexByte(proxy, '@'))]
	if login == "" {
		return nil
	}
	_, password, _ := strings.Cut(login, ":")
	plainLogin, _ := url.PathUnescape(login) // what is badly escaped has only its written form
	plainPassword, _ := url.PathUnescape(password)
	return []string{login, password, plainPassword, base64.StdEncoding.EncodeToString([]byte(plainLogin))}
}
