package sandbox

import (
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// registrySetting is a variable that tells an installer where packages are, and whom to trust for them.
var registrySetting = regexp.MustCompile(`^(` +
	`(?i:npm_config_(registry|userconfig|globalconfig|cafile|strict_ssl|offline|prefer_offline|@.+:registry))|COREPACK_NPM_REGISTRY|` +
	`PIP_(INDEX_URL|EXTRA_INDEX_URL|FIND_LINKS|NO_INDEX|TRUSTED_HOST|CERT|CONFIG_FILE)|` +
	`UV_(INDEX\w*|DEFAULT_INDEX|EXTRA_INDEX_URL|FIND_LINKS|CONFIG_FILE|NATIVE_TLS|SYSTEM_CERTS|OFFLINE|PYTHON_INSTALL_MIRROR)|` +
	`CONDARC|PYENV_VERSION|PLAYWRIGHT_BROWSERS_PATH|SSL_CERT_(FILE|DIR)|` +
	`NODE_EXTRA_CA_CERTS|NODE_USE_SYSTEM_CA|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO)$`)

// windowsEnv is what hardly any program starts without, there.
var windowsEnv = []string{"PATHEXT", "SYSTEMROOT", "COMSPEC", "USERPROFILE", "APPDATA", "LOCALAPPDATA"}

// inheritedEnv is all that a server gets of the gateway's environment.
func inheritedEnv() map[string]string {
	env := map[string]string{"PATH": os.Getenv("PATH")}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		isWindows := runtime.GOOS == "windows" && slices.Contains(windowsEnv, strings.ToUpper(name))
		if registrySetting.MatchString(name) || proxySetting.MatchString(name) || isWindows {
			env[name] = value
		}
	}
	// Node reads only a variable of its own.
	if env["NODE_EXTRA_CA_CERTS"] == "" && env["SSL_CERT_FILE"] != "" {
		env["NODE_EXTRA_CA_CERTS"] = env["SSL_CERT_FILE"]
	}
	return env
}

// settingsPaths returns the files and folders that inherited settings point to.
func settingsPaths(inherited map[string]string) (paths []string) {
	for name, value := range inherited {
		if registrySetting.MatchString(name) {
			paths = append(paths, pathsIn(value)...)
		}
	}
	return slices.Concat(paths, certificatesNamedIn(paths))
}

var fileSetting = regexp.MustCompile(`(?m)^\s*(?:cafile|cert|ssl_verify|find-links)\s*[=:](.+)$`)

// certificatesNamedIn returns the certificates and local indexes that installers' settings files point to.
func certificatesNamedIn(files []string) (paths []string) {
	for _, file := range files {
		settings, _ := os.ReadFile(file) // a folder names nothing
		for _, match := range fileSetting.FindAllSubmatch(settings, -1) {
			paths = append(paths, pathsIn(strings.TrimSpace(string(match[1])))...)
		}
	}
	return paths
}

func environ(env map[string]string) []string {
	pairs := make([]string, 0, len(env))
	for name, value := range env {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}
