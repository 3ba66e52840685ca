import type { Suggestion } from "./useSuggestions";

interface Props {
  suggestions: Suggestion[];
  selected: number;
  onAccept(word: string): void;
}

export function Suggestions({ suggestions, selected, onAccept }: Props) {
  return (
    suggestions.length > 0 && (
      <ul id="suggestions" className="suggestions" role="listbox">
        {suggestions.map(({ word, detail }, index) => (
          <li
            key={index}
            id={`suggestion-${index}`}
            role="option"
            aria-selected={index === selected}
            ref={(row) => void (index === selected && row?.scrollIntoView({ block: "nearest" }))}
            onClick={() => onAccept(word)}
          >
            <code>{word}</code> <small className="truncate">{detail}</small>
          </li>
        ))}
      </ul>
    )
  );
}
