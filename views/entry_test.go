package views

import "testing"

func TestThePasswordLinkCommandIsSafeToPaste(t *testing.T) {
	for email, want := range map[string]string{
		"ana.b+c@example.com": "ana.b+c@example.com",
		"o'brien@example.com": `'o'\''brien@example.com'`,
		"a|`b`$c@example.com": "'a|`b`$c@example.com'",
		"--for@example.com":   "-- '--for@example.com'",
	} {
		if got := passwordLinkCommand(email); got != "behalf user password-link "+want {
			t.Errorf("%s: got %s", email, got)
		}
	}
}
