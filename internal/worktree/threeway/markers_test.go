package threeway

import (
	"strings"
	"testing"
)

func TestAMarkerCountsOnlyAtTheStartOfALineOfAnyLength(t *testing.T) {
	for size := 1 << 10; size <= 1<<17; size *= 2 {
		long := strings.Repeat("x", size)
		got, err := countMarkers(strings.NewReader(long + "=======\n<<<<<<< current" + long + "\n=======\r\n" + long + ">>>>>>> incoming"))
		if want := (markers{starts: 1, rulers: 1}); err != nil || got != want {
			t.Errorf("with lines of %d bytes: got %v, %v, want %v", size, got, err, want)
		}
	}
}

func FuzzCountMarkers(f *testing.F) {
	f.Add("a\n=======\r\n<<<<<<< current:x")
	f.Fuzz(func(t *testing.T, content string) {
		n, _ := countMarkers(strings.NewReader(content))
		more, _ := countMarkers(strings.NewReader(content + "\n<<<<<<< current\n=======\n>>>>>>> incoming\n"))
		if more != (markers{n.starts + 1, n.rulers + 1, n.ends + 1}) {
			t.Errorf("%v, and with one more conflict %v", n, more)
		}
	})
}
