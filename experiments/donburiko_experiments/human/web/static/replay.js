showReview(given.review);
