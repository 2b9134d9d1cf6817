package catalog

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
)

// Search returns the templates that match a word of query, best first. An empty query returns them all.
// A rare word counts for more than a common one, and a word in the type for more than one in the description.
func (c *Catalog) Search(query string) []Entry {
	if strings.TrimSpace(query) == "" {
		return slices.Clone(c.entries)
	}
	scores := c.score(words(query))
	var found []Entry
	for _, entry := range c.entries {
		if strings.EqualFold(entry.Template.Type, strings.TrimSpace(query)) {
			scores[entry.Template.Type] = math.Inf(1)
		}
		if scores[entry.Template.Type] > 0 {
			found = append(found, entry)
		}
	}
	slices.SortStableFunc(found, func(a, b Entry) int { return cmp.Compare(scores[b.Template.Type], scores[a.Template.Type]) })
	return found
}

// score returns how well each template matches terms, by its type.
func (c *Catalog) score(terms []string) map[string]float64 {
	const maxTerms = 32
	// Among few templates, these words would pass for rare ones.
	const stopWords = " a an and are for i in is it me my of on or that the this to who with "
	terms = slices.DeleteFunc(terms, func(term string) bool { return len(terms) > 1 && strings.Contains(stopWords, " "+term+" ") })
	terms = terms[:min(len(terms), maxTerms)]
	hits := make([][]float64, len(c.entries)) // by template, then by term
	matching := make([]float64, len(terms))   // how many templates match each term
	for i, entry := range c.entries {
		typ, description := words(entry.Template.Type), words(entry.Summary())
		hits[i] = make([]float64, len(terms))
		for j, term := range terms {
			// Of two types that hold the word, the shorter is more about it.
			hits[i][j] = similarity(term, typ)*(1+2/float64(1+len(typ))) + similarity(term, description)
			if hits[i][j] > 0 {
				matching[j]++
			}
		}
	}
	scores := map[string]float64{}
	for i, entry := range c.entries {
		for j, hit := range hits[i] {
			if hit > 0 {
				scores[entry.Template.Type] += math.Sqrt(hit) * math.Log(1+float64(len(c.entries))/matching[j])
			}
		}
	}
	return scores
}

// similarity is 1 if term is among words, less if a word only shares its stem (test, testing) or holds it, else 0.
func similarity(term string, words []string) (best float64) {
	const stem = 4
	for _, word := range words {
		shared := 0
		for shared < min(len(term), len(word)) && term[shared] == word[shared] {
			shared++
		}
		switch {
		case word == term:
			return 1
		case shared >= stem && shared >= min(len(term), len(word))-2:
			best = max(best, 0.7)
		case len(term) >= 3 && strings.Contains(word, term):
			best = max(best, 0.2)
		}
	}
	return best
}

// words splits s in lower case. C++ and C# stay words of their own.
func words(s string) []string {
	return strings.FieldsFunc(strings.ToLower(s), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r) && r != '+' && r != '#'
	})
}
