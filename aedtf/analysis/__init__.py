"""From a table of detections to results: counts beside recording effort, and clips."""
