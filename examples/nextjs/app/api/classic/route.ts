export { GET } from '../../../../routes/classic';
