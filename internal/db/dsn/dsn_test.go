package dsn

import "testing"

func TestAConnectionStringIsToldFromADirectory(t *testing.T) {
	for location, want := range map[string]bool{
		"postgres://h/d": true, "postgresql:///d?host=/run": true, "host=h dbname=d": true, " user = u": true,
		"/var/lib/postgres": false, "postgres": false, "/srv/host=h": false, "a=b": false, `C:\state`: false, "": false,
	} {
		if Is(location) != want {
			t.Errorf("Is(%q) is not %t", location, want)
		}
	}
}

func TestThePasswordIsFoundInEveryForm(t *testing.T) {
	for location, want := range map[string]string{
		"postgres://u:a%20b@h/d": "a b", "postgres://h/d?password=ab": "ab", "host=h password=ab": "ab",
		`host=h password = 'a \'b' user=u`: "a 'b", "/srv/password=ab": "", "": "",
	} {
		if got := Password(location); got != want {
			t.Errorf("Password(%q) = %q, want %q", location, got, want)
		}
	}
}
