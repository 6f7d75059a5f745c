"""What the schedulers really ran: reading their exports, keeping each job once, and summing them.

An import (`importing`) reads a file into an array of jobs (`usage_file`, `sacct`, `plain`), pairs those with the stored
jobs (`merging`, by the rules in `identity`), and saves the difference with its hourly sums (`changes`, `days`). The
file's own jobs are kept too (`batches`), so that an undo can merge the other imports again (`replay`).
"""
