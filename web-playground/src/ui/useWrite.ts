import { type UseMutationResult, useMutation, useQueryClient } from "@tanstack/react-query";

/** Runs a write, and then refreshes every answer that is shown. After a failure it may have been stored too. */
export function useWrite<Input = void, Result = unknown>(
  write: (input: Input) => Promise<Result>,
): UseMutationResult<Result, Error, Input> {
  const answers = useQueryClient();
  return useMutation({ mutationFn: write, onSettled: () => void answers.invalidateQueries() });
}
