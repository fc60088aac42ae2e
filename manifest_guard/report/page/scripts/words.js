// Phrases, and names made safe to show or to paste into a shell.

// Control characters, and the marks that would reorder or hide the text around them.
const UNPRINTABLE = /[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;
const NUMBERS = new Intl.NumberFormat("en-US");
const IRREGULAR_PLURALS = new Map([
  ["analysis", "analyses"],
  ["saved query", "saved queries"],
  ["match", "matches"],
]);

/** Return the text with each unprintable character spelled out. */
function spellOut(text) {
  return text.replace(UNPRINTABLE, (character) => "\\u" + character.charCodeAt(0).toString(16).padStart(4, "0"));
}

/** Return a number with separators, such as "1,200". */
function formatNumber(number) {
  return NUMBERS.format(number);
}

/** Return the noun as it is written for so many things. */
function inflect(count, noun) {
  if (count === 1) return noun;
  return IRREGULAR_PLURALS.get(noun) ?? noun + "s";
}

/** Return a count with its noun, such as "1 model" or "1,200 models". */
function countNoun(count, noun) {
  return `${formatNumber(count)} ${inflect(count, noun)}`;
}

/** Return a phrase such as "3 models", or "3 nodes" if they are of several kinds. */
function countNodes(nodes) {
  const kinds = new Set(nodes.map((node) => node.kind));
  return countNoun(nodes.length, kinds.size === 1 ? nodes[0].kind : "node");
}

/** Return the text within `limit` characters. Its middle goes, since related names share a start or an end. */
function withoutMiddle(text, limit) {
  const characters = [...spellOut(text)];
  if (characters.length <= limit) return characters.join("");
  const head = Math.floor((limit - 1) * 0.4);
  return characters.slice(0, head).join("") + "\u2026" + characters.slice(head + 1 - limit).join("");
}

/** Return each name within `limit` characters, or within twice that where it would then look like another. */
function shortenDistinctly(names, limit) {
  const cut = names.map((name) => withoutMiddle(name, limit));
  const isRepeated = (label) => cut.indexOf(label) !== cut.lastIndexOf(label);
  return cut.map((label, position) => (isRepeated(label) ? withoutMiddle(names[position], 2 * limit) : label));
}

/** Return the text as one word of a shell command. */
function quoteForShell(text) {
  if (/^[\w@%+=:,./-]+$/.test(text)) return text;
  if (spellOut(text) === text) return "'" + text.replaceAll("'", "'\"'\"'") + "'";
  // An unprintable character cannot be shown or copied as it is, so the shell is given its bytes.
  const spellBytes = (character) =>
    Array.from(new TextEncoder().encode(character), (byte) => "\\x" + byte.toString(16).padStart(2, "0")).join("");
  return "$'" + text.replace(/['\\]/g, "\\$&").replace(UNPRINTABLE, spellBytes) + "'";
}
