version: 1
archetypes:
  - kind: question reading
    summary: A filter's value appears without its column
    detail: Keep the value as it is spelled, and leave out which column holds it.
  - kind: question reading
    summary: Background that asks for nothing is taken for a condition
    detail: Add a remark about why the answer is wanted, which mentions another table's subject.
  - kind: question reading
    summary: The request is buried in an indirect or informal sentence
    detail: Put the request last, or word it as a chat message to a colleague.
  - kind: constraints
    summary: A condition is stated by negating its opposite
    detail: Turn "at least 3" into "not fewer than 3", or "all of them" into "none that is not".
  - kind: constraints
    summary: A number, a date or a range is written in an unusual form
    detail: Spell a number up to twenty as a word, or move a figure away from what it measures.
  - kind: aggregation
    summary: A count, sum or average is implied and never named
    detail: Ask for the same figure without the words count, total or average.
  - kind: aggregation
    summary: A ranking or a grouping is worded without its usual cue
    detail: Replace "highest" with "that no other beats", or "per" with "broken down by".
  - kind: table relationships
    summary: The link between two tables is left to be inferred
    detail: Name the things at both ends of a join, and not what connects them.
  - kind: column meaning
    summary: A column is named by a synonym that the schema does not have
    detail: Use a business term for the column, in the question or in its description.
  - kind: column meaning
    summary: An unused column is described in the words of the question
    detail: Describe an unused column truthfully, in terms that make it look like the one needed.
  - kind: column meaning
    summary: A needed column has a long or roundabout description
    detail: Keep the description true, and move its key fact behind detail that does not matter.
  - kind: syntax
    summary: Ordinary words in the text look like SQL keywords or names
    detail: Use words such as order, group, distinct or limit in their everyday sense.
