// What a slash command printed: in columns that line up, with a job's ports as links.
const PORT = /(?<=^ {2})(http:\/\/localhost:\d+)$/m;

export function CommandResult({ text }: { text: string }) {
  return (
    <pre className="plain result">
      {text.split(PORT).map((part, place) =>
        place % 2 === 0 ? (
          part
        ) : (
          <a key={place} className="link" href={part} target="_blank" rel="noopener noreferrer">
            {part}
          </a>
        ),
      )}
    </pre>
  );
}
