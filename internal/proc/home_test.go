//go:build unix

package proc

import "testing"

func TestHomeIsFoundAsGitForWindowsFindsIt(t *testing.T) {
	at := folders(t, "share/me", "windows/system32")
	for name, test := range map[string]struct {
		env  []string
		want string
	}{
		"HOME":                    {[]string{"HOME=" + at("home"), "HOMEDRIVE=" + at("share"), "HOMEPATH=/me"}, "home"},
		"the home drive":          {[]string{"HOMEDRIVE=" + at("share"), "HOMEPATH=/me"}, "share/me"},
		"a drive that is offline": {[]string{"HOMEDRIVE=" + at("gone"), "HOMEPATH=/me"}, "profile"},
		"the system's folder":     {[]string{"HOMEDRIVE=" + at("windows"), "HOMEPATH=/system32"}, "profile"},
		"only the profile":        {nil, "profile"},
	} {
		t.Run(name, func(t *testing.T) {
			h := NewHost(append(test.env, "USERPROFILE="+at("profile"), "SystemRoot="+at("windows")), nil)
			if got := h.Home(); got != at(test.want) {
				t.Errorf("got %s, want %s", got, at(test.want))
			}
		})
	}
}
