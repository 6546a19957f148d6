import type { Model } from '../../loop/model.ts';
import type { PdfCounter } from '../../model/counter.ts';
import { mayHoldPdf } from '../../run/journal-format.ts';

/** Has the API count a question's new PDFs, so that the limits need not take each page at its worst. */
export function withPdfsCounted(model: Model, counter: PdfCounter): Model {
  return {
    async ask(question, signal) {
      const uncounted = question.messages.slice(question.counted?.messages ?? 0);
      const withPdfs = uncounted.filter(mayHoldPdf);
      if (withPdfs.length === 0) return model.ask(question, signal);

      const pdfTokens = new Map<Buffer, number>();
      let failure: string | undefined;
      for (const message of withPdfs) {
        const count = await counter.count(message, question.model, signal);
        if (count.kind === 'counted') pdfTokens.set(message, count.tokens);
        if (count.kind === 'try_later') failure = count.message;
      }

      const answer = await model.ask({ ...question, pdfTokens }, signal);
      const didNotFit =
        answer.kind === 'rejected' ? answer.reason === 'max_usd' : answer.kind === 'wait' && answer.reason === 'budget';
      // The PDF was taken at its worst only because counting failed for a moment, which must not end or park the run.
      if (!failure || !didNotFit || answer.kind === 'reply') return answer;
      return signal.aborted
        ? { kind: 'interrupted', partial: answer.partial }
        : { kind: 'transient', message: failure, partial: answer.partial };
    },
  };
}
