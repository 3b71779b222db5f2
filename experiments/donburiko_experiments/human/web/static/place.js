// Where this tab was in a game or a review, so that a reload comes back to it. A browser may forbid storage.

function placeIn(what) {
  try {
    return JSON.parse(sessionStorage.getItem(`donburiko ${what}`));
  } catch {
    return null;
  }
}

function keepPlace(what, place) {
  try {
    sessionStorage.setItem(`donburiko ${what}`, JSON.stringify(place));
  } catch {
    // The address still leads back to the game.
  }
}
