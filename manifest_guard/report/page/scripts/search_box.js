// The search box in the bar, with its list of matches.

const MOST_SUGGESTIONS = 12;

/** Make the search box work, by mouse and by keyboard. */
function startSearchBox() {
  const input = document.getElementById("search");
  const list = document.getElementById("matches");
  let options = [];
  let active = 0;

  function suggest() {
    if (input.value.trim() === "") return close();
    const matches = search(input.value);
    options = matches.slice(0, MOST_SUGGESTIONS).map(matchItem);
    if (matches.length > MOST_SUGGESTIONS) {
      const all = element("a", { href: linkToSearch(input.value) }, `All ${countNoun(matches.length, "match")}`);
      options.push(listItem(icon("search"), all, ""));
    }
    options.forEach((option, position) => {
      option.id = `match-${position}`;
      option.setAttribute("role", "option");
      option.querySelector("a").tabIndex = -1;
      option.addEventListener("click", (event) => {
        event.preventDefault();
        choose(option);
      });
    });
    list.replaceChildren(...options);
    if (options.length === 0) list.append(remark("No node or known column has such a name."));
    list.hidden = false;
    input.setAttribute("aria-expanded", "true");
    activate(0);
  }

  function activate(position) {
    if (options.length === 0) return input.removeAttribute("aria-activedescendant");
    active = (position + options.length) % options.length;
    options.forEach((option, at) => option.setAttribute("aria-selected", at === active));
    input.setAttribute("aria-activedescendant", options[active].id);
    options[active].scrollIntoView({ block: "nearest" });
  }

  function choose(option) {
    location.hash = option.querySelector("a").getAttribute("href");
    input.value = "";
    input.blur();
  }

  function close() {
    options = [];
    list.hidden = true;
    input.setAttribute("aria-expanded", "false");
    input.removeAttribute("aria-activedescendant");
  }

  function handleKey(event) {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") activate(active + 1);
    else if (event.key === "ArrowUp") activate(active - 1);
    else if (event.key === "Enter" && options.length > 0) choose(options[active]);
    else if (event.key === "Escape" && list.hidden) input.blur();
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  }

  if (input.clientWidth < 280) input.placeholder = "Search"; // The longer words would be cut.
  input.addEventListener("input", suggest);
  input.addEventListener("focus", suggest);
  input.addEventListener("blur", close);
  input.addEventListener("keydown", handleKey);
  // Otherwise the box would lose the focus, and the list would close before the click lands.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof HTMLInputElement;
    if (event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      input.select();
      input.focus();
    }
  });
}
