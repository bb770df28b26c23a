// Two texts, each with the tokens marked that the other lacks.

const TOKEN = /'(?:[^']|'')*'|"(?:[^"]|"")*"|[\p{L}\p{N}_]+|\S/gu;
const MOST_COMPARISONS = 4_000_000;

function tokensOf(text) {
  return [...text.matchAll(TOKEN)].map((found) => ({
    start: found.index,
    end: found.index + found[0].length,
    key: /^['"]/.test(found[0]) ? found[0] : found[0].toLowerCase(),
  }));
}

// Sets `shared` on a longest common subsequence.
function markShared(left, right) {
  const width = right.length + 1;
  const longest = new Uint16Array((left.length + 1) * width);
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1; j >= 0; j--) {
      const at = i * width + j;
      longest[at] =
        left[i].key === right[j].key
          ? longest[at + width + 1] + 1
          : Math.max(longest[at + width], longest[at + 1]);
    }
  }
  for (let i = 0, j = 0; i < left.length && j < right.length; ) {
    if (left[i].key === right[j].key) left[i++].shared = right[j++].shared = true;
    else if (longest[(i + 1) * width + j] >= longest[i * width + j + 1]) i++;
    else j++;
  }
}

function withMarks(text, tokens, tag) {
  const parts = [];
  let done = 0;
  for (let first = 0; first < tokens.length; first++) {
    if (tokens[first].shared) continue;
    const start = tokens[first].start;
    while (tokens[first + 1] && !tokens[first + 1].shared) first++;
    parts.push(text.slice(done, start), element(tag, {}, text.slice(start, tokens[first].end)));
    done = tokens[first].end;
  }
  return [...parts, text.slice(done)];
}

function diff(one, other) {
  const [left, right] = [tokensOf(one), tokensOf(other)];
  if (left.length * right.length > MOST_COMPARISONS) return [one, other];
  markShared(left, right);
  return [withMarks(one, left, "del"), withMarks(other, right, "ins")];
}
