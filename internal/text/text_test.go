package text

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestASavedFileReadsLikeACleanOne(t *testing.T) {
	for _, saved := range []string{"é\nb", "\xef\xbb\xbfé\r\nb", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00\n\x00b"} {
		if got, err := Decode([]byte(saved)); got != "é\nb" || err != nil {
			t.Errorf("%q gave %q, %v", saved, got, err)
		}
	}
}

func TestCutsFallBetweenCharacters(t *testing.T) {
	const whole = "aé日😀z"
	for size := -1; size <= len(whole)+1; size++ {
		head, tail := Head(whole, size), Tail(whole, size)
		for _, part := range []string{head, tail} {
			if !utf8.ValidString(part) || len(part) > max(size, 0) || len(part) <= min(size, len(whole))-utf8.UTFMax {
				t.Errorf("size %d gave %q", size, part)
			}
		}
		if !strings.HasPrefix(whole, head) || !strings.HasSuffix(whole, tail) {
			t.Errorf("size %d gave %q and %q", size, head, tail)
		}
	}
	if got := Line(" one\n\ttwo  three four", 12); got != "one two t…" {
		t.Errorf("Line gave %q", got)
	}
}

func TestPlainAndStorableReplaceUnsafeCharacters(t *testing.T) {
	if got := Plain("a\x1b]0;x\a\u009b\u202eb\r\n\tc\r"); got != "a\uFFFD]0;x\uFFFD\uFFFD\uFFFDb\n\tc\uFFFD" {
		t.Errorf("Plain gave %q", got)
	}
	if got := Storable("a\x00\xffb"); got != "a\uFFFD\uFFFDb" {
		t.Errorf("Storable gave %q", got)
	}
}
