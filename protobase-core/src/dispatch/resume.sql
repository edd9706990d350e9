select {changes}.resume_numbering() from {jobs}.hold($1), {changes}.check_incarnation($2)
