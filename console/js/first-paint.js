// A classic script, which runs before the first paint, so that a chosen theme never flashes the other.
try {
  const theme = JSON.parse(localStorage.getItem("hermes.theme"));
  if (theme) document.documentElement.dataset.theme = theme;
} catch {
  // With storage blocked, the browser's own theme applies.
}
