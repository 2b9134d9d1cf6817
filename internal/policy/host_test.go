package policy

import (
	"net/netip"
	"strings"
	"testing"
)

func TestWhichAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101 2002:101:101::1",
		false: "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 fe80::1%eth0 fd00::1 fec0::1%eth0 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:7f00:1::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if IsPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("IsPublic(%s) is not %v", address, want)
			}
		}
	}
	if IsPublic(netip.Addr{}) {
		t.Error("no address at all is public")
	}
}
func TestAHostHasOneSpelling(t *testing.T) {
	for given, want := range map[string]string{
		"Registry.EXAMPLE.com.": "registry.example.com", "go.dev:0443": "go.dev:443", "Bücher.example": "xn--bcher-kva.example",
		"my_host": "my_host", "a。example": "a.example", "１２７.0.0.2": "127.0.0.2", "127.0.0.2.": "127.0.0.2", "3com.example": "3com.example",
		"[0:0::1]:80": "[::1]:80", "[::1]": "::1", "FD00::1": "fd00::1", "::ffff:10.0.0.1": "10.0.0.1",
	} {
		got, err := ParseHost(given)
		if again, _ := ParseHost(want); got.String() != want || again != got {
			t.Errorf("%q: got %q, %v; want %q", given, got, err, want)
		}
	}
	for _, given := range []string{
		"", ".", "a..b", "a b", "a,b", "a\nb", "*", "*.example.com", "https://go.dev", "go.dev/x", "ada@go.dev", "go.dev:", "go.dev:0",
		"go.dev:65536", "go.dev:https", "go.dev:+80", ":80", "-", "127.1", "0x7f000001", "2130706433", "0177.0.0.1", "1.2.3.256",
		"fe80::1%eth0", "[::1", strings.Repeat("a", 64) + ".example", strings.Repeat("a.", 130) + "example",
	} {
		if got, err := ParseHost(given); err == nil {
			t.Errorf("%q is taken for %q", given, got)
		}
	}
}
